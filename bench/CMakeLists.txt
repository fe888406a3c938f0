add_folder(USES support ir targets workloads schedulers codegen sim reports)
