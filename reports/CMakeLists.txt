add_folder(COLD USES support ir targets LIBRARIES nlohmann_json::nlohmann_json)

find_package(SQLite3 REQUIRED)
target_link_libraries(bench_sched_reports PRIVATE absl::time SQLite::SQLite3)

find_file(CHART_JS chart.min.js PATH_SUFFIXES share/javascript/chart.js REQUIRED
          DOC "Chart.js 3, bundled and minified")
function(embed_page_files folder output)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*.html ${folder}/*.css ${folder}/*.js)
  embed_files(bench_sched_reports ${output} ${files} ${ARGN})
endfunction()
embed_page_files(web shared_page_files.inc)
embed_page_files(dashboard dashboard_files.inc ${CHART_JS})
embed_page_files(kernel_page kernel_page_files.inc)
