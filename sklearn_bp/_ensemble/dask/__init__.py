"""An ensemble on Dask. Only a Dask collection leads here, so Dask stays optional."""
