file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(wary_plants ${sources})
target_link_libraries(wary_plants PUBLIC wary_core PRIVATE wary_warnings)
wary_offer(wary_plants client/plants core core/base)
