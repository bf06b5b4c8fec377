"""What users hand over, turned into checked arrays and settings."""
