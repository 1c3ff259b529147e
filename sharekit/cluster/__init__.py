"""Where jobs run: in this process, or on the owner's Dask cluster."""
