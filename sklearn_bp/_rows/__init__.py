"""Who adds the blocks up: threads, or Dask workers."""
