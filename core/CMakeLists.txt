file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(wary_core ${sources})
target_include_directories(wary_core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_compile_features(wary_core PUBLIC cxx_std_20)
# For strips.h: fused multiply-adds would make results depend on the processor, and its vectors are
# never passed between separately compiled functions. Without errno a square root is one instruction.
target_compile_options(wary_core PRIVATE -ffp-contract=off -fno-math-errno -Wno-psabi)
target_link_libraries(wary_core
  PUBLIC Eigen3::Eigen absl::status absl::statusor absl::strings absl::str_format
  PRIVATE wary_warnings)
wary_offer(wary_core core core/base)
