add_folder(USES support ir targets LIBRARIES nlohmann_json::nlohmann_json)
