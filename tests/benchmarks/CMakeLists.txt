add_library(wary_oracle value_iteration.cc)
target_link_libraries(wary_oracle PUBLIC wary_plants)
