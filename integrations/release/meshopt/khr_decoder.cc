#include <decoder.h>
#include <meshoptimizer.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <new>
#include <stdexcept>

#undef meshopt_decodeVertexBuffer

namespace {

constexpr std::uint32_t kPage = 1 << 16, kMostPages = kPage - 1;
constexpr unsigned char kVersion1Header = 0xa1;

/// The translated module, with memory for the caller's bytes after its own. Accesses are bounds-checked.
class Decoder {
 public:
  explicit Decoder(std::uint64_t room) {
    static std::once_flag ready;
    std::call_once(ready, Z_decoder_init_module);
    Z_decoder_instantiate(&instance);
    start = instance.w2c_memory.size;
    const std::uint64_t pages = room / kPage + 1;
    if (pages > kMostPages || wasm_rt_grow_memory(&instance.w2c_memory, pages) == UINT32_MAX) {
      Z_decoder_free(&instance);
      throw std::bad_alloc();
    }
  }
  ~Decoder() { Z_decoder_free(&instance); }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  [[nodiscard]] std::uint8_t* room() const { return instance.w2c_memory.data + start; }

  Z_decoder_instance_t instance{};
  std::uint32_t start = 0;
};

}  // namespace

int decodeVertexBufferOfAnyVersion(void* destination, size_t count, size_t stride,
                                   const unsigned char* encoded, size_t size) {
  if (size == 0 || encoded[0] != kVersion1Header)
    return meshopt_decodeVertexBuffer(destination, count, stride, encoded, size);
  const size_t bytes = count * stride;
  Decoder decoder(std::uint64_t{bytes} + size);
  std::memcpy(decoder.room() + bytes, encoded, size);
  const u32 status = Z_decoderZ_meshopt_decodeVertexBuffer(&decoder.instance, decoder.start, count, stride,
                                                           decoder.start + bytes, size);
  std::memcpy(destination, decoder.room(), bytes);
  return static_cast<int>(status);
}

void meshopt_decodeFilterColor(void* buffer, size_t count, size_t stride) {
  Decoder decoder(count * stride);
  std::memcpy(decoder.room(), buffer, count * stride);
  Z_decoderZ_meshopt_decodeFilterColor(&decoder.instance, decoder.start, count, stride);
  std::memcpy(buffer, decoder.room(), count * stride);
}

// Runtime functions for the translated module. wasm2c's own runtime needs signals, and is not thread-safe.

bool wasm_rt_is_initialized() {
  return true;
}

std::uint32_t wasm_rt_register_func_type(std::uint32_t, std::uint32_t, ...) {
  return 0;  // only indirect calls compare types, and it makes none
}

void wasm_rt_trap(wasm_rt_trap_t) {
  throw std::runtime_error("the meshopt decoder failed");
}

void wasm_rt_allocate_memory(wasm_rt_memory_t* memory, std::uint32_t pages, std::uint32_t) {
  *memory = {};
  if (wasm_rt_grow_memory(memory, pages) == UINT32_MAX) throw std::bad_alloc();
}

std::uint32_t wasm_rt_grow_memory(wasm_rt_memory_t* memory, std::uint32_t pages) {
  const std::uint32_t before = memory->pages;
  if (pages > kMostPages - before) return UINT32_MAX;
  auto* data = static_cast<std::uint8_t*>(std::realloc(memory->data, (before + pages) * size_t{kPage}));
  if (data == nullptr) return UINT32_MAX;
  std::memset(data + memory->size, 0, pages * size_t{kPage});
  *memory = {data, before + pages, kMostPages, (before + pages) * kPage};
  return before;
}

void wasm_rt_free_memory(wasm_rt_memory_t* memory) {
  std::free(memory->data);
}
