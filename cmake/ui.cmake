# Bundles ui/ into the files that `spent view` serves. Packages are installed in the build folder, and only those
# that the bundle needs.
find_program(NPM npm REQUIRED NO_CMAKE_FIND_ROOT_PATH)
set(ui_source ${PROJECT_SOURCE_DIR}/ui)
set(ui_build ${PROJECT_BINARY_DIR}/ui)
file(MAKE_DIRECTORY ${ui_build})

add_custom_command(
  OUTPUT ${ui_build}/installed
  COMMAND ${CMAKE_COMMAND} -E copy ${ui_source}/package.json ${ui_source}/package-lock.json .
  COMMAND ${NPM} ci --omit=dev --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel=error
  COMMAND ${CMAKE_COMMAND} -E touch installed
  DEPENDS ${ui_source}/package-lock.json
  WORKING_DIRECTORY ${ui_build}
  COMMENT "Installing the page's packages"
  VERBATIM)

file(GLOB_RECURSE ui_files CONFIGURE_DEPENDS ui/src/*)
add_custom_command(
  OUTPUT ${ui_build}/page.js ${ui_build}/page.css
  COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=${ui_build}/node_modules ${ui_build}/node_modules/.bin/esbuild
          ${ui_source}/src/page.tsx ${ui_source}/src/page.css --bundle --minify --format=esm --target=es2022
          --loader:.woff2=dataurl --log-level=warning --outdir=${ui_build}
  DEPENDS ${ui_build}/installed ${ui_files}
  COMMENT "Bundling the page"
  VERBATIM)

spent_embed(page_html ${ui_source}/src/index.html)
spent_embed(page_icon ${ui_source}/src/icon.svg)
spent_embed(page_script ${ui_build}/page.js)
spent_embed(page_style ${ui_build}/page.css)
