add_folder(USES support)
