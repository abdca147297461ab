from support.importing import importer, module_site  # noqa: F401
