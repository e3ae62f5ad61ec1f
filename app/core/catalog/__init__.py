"""Facts about GPUs, drivers and framework builds. docs/catalog.md describes the data and its sources."""

from app.core.catalog.builds import Build
from app.core.catalog.catalog import Catalog
from app.core.catalog.loading import load_catalog
from app.core.catalog.rows import GpuModel
from app.core.datafiles import CatalogError

__all__ = ["Build", "Catalog", "CatalogError", "GpuModel", "load_catalog"]
