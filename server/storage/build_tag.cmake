# A script that writes OUTPUT, the definition of BuildTag(): a hash of TOOLS and of the FILES.
set(hashes "${TOOLS}")
foreach(file ${FILES})
  file(SHA256 ${file} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 tag "${hashes}")
file(WRITE ${OUTPUT} "namespace wary {\nconst char* BuildTag() { return \"${tag}\"; }\n}\n")
