# It is preloaded into programs that may have no sanitizer, such as Java.
add_library(stepped_clock MODULE stepped_clock.cpp)
target_compile_options(stepped_clock PRIVATE -fno-sanitize=all)
target_link_options(stepped_clock PRIVATE -fno-sanitize=all)

tanist_pytests(Host clock files fixtures ipv6)
