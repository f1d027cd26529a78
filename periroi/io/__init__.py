"""Files: images, tables, stored records, outputs and caches."""
