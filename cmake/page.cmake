# cmake -DFOLDER=... -DOUTPUT=... -P page.cmake
# Joins the HTML report's sources into one template, as the bytes of a C array.

file(READ ${FOLDER}/page.html page)
file(READ ${FOLDER}/page.css style)
file(GLOB script_files ${FOLDER}/*.js)
foreach(script_file IN LISTS script_files)
    file(READ ${script_file} part)
    string(APPEND script "${part}\n")
endforeach()

string(REPLACE "{{style}}" "${style}" page "${page}")
string(REPLACE "{{script}}" "${script}" page "${page}")
string(HEX "${page}" digits)
string(REGEX REPLACE "(................................)" "\\1\n" digits "${digits}")
string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${digits}")
file(WRITE ${OUTPUT} "${bytes}\n")
