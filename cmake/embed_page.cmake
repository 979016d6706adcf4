# Joins the files in WEB into one page, and writes it to OUTPUT as the arrays of page/template.h.
cmake_minimum_required(VERSION 3.18)

function(join out)
  set(joined "")
  foreach(path ${ARGN})
    file(READ ${path} text)
    string(APPEND joined "\n${text}")
  endforeach()
  set(${out} "${joined}" PARENT_SCOPE)
endfunction()

function(append_array name text)
  string(HEX "${text}" digits)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${digits}")
  file(APPEND ${OUTPUT} "const char ${name}[] = \"${escaped}\";\n")
endfunction()

file(GLOB styles ${WEB}/*.css)
file(GLOB scripts ${WEB}/*.js)
list(REMOVE_ITEM scripts ${WEB}/main.js)
join(style ${styles})
join(script ${scripts} ${WEB}/main.js)
string(REGEX REPLACE "\nimport [^;]*;" "" script "${script}")
string(REPLACE "\nexport " "\n" script "${script}")
if(script MATCHES "</script|<!--")
  message(FATAL_ERROR "A script in ${WEB} holds ${CMAKE_MATCH_0}, which would break its element")
endif()

string(JOIN "; " policy "default-src 'none'" "script-src 'unsafe-inline'"
  "style-src 'unsafe-inline'" "img-src data:" "base-uri 'none'" "form-action 'none'")
file(READ ${WEB}/page.html page)
string(REPLACE "<head>" "<head>\n<meta http-equiv=\"Content-Security-Policy\" content=\"${policy}\">"
  page "${page}")
string(REPLACE "<!--style-->" "<style>${style}</style>" page "${page}")
string(REPLACE "<!--script-->" "<script type=\"module\">${script}</script>" page "${page}")

string(FIND "${page}" "<!--data-->" place)
string(SUBSTRING "${page}" 0 ${place} head)
string(SUBSTRING "${page}" ${place} -1 tail)
string(REPLACE "<!--data-->" "</script>" tail "${tail}")
file(WRITE ${OUTPUT} "#include \"page/template.h\"\n")
append_array(vrs_page_head "${head}<script type=\"application/json\" id=\"page-data\">")
append_array(vrs_page_tail "${tail}")
