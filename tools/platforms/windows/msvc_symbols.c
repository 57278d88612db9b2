/* The two symbols that Rust's MSVC target expects of a C runtime, and that MinGW's lacks. */

/* Marks the use of floating point. Its value is never read. */
int _fltused;

/* The vtable of C++'s type_info. A panic stores its address, and never calls through it. */
void *type_info_vtable[1] __asm__("??_7type_info@@6B@");
