"""Reading a raw table: what each column holds, and what it is taken for."""
