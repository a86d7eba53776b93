#include <string>

// Emscripten's own copy is compiled for size, with a call for every accessor, and took a fifth of a check's
// time.
template class std::basic_string<char>;
