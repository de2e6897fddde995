"""From files to graphs: formats, public datasets, importers and the cache of compiled graphs."""
