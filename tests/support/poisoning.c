/* Linked into the instrumented copy of the C extension, and into nothing else. */
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <sys/types.h>

ssize_t __real_read(int fd, void *buffer, size_t size);

/* Requests share one large buffer, so reading past the end of one would otherwise go unseen. */
ssize_t __wrap_read(int fd, void *buffer, size_t size) {
    ASAN_UNPOISON_MEMORY_REGION(buffer, size);
    ssize_t count = __real_read(fd, buffer, size);
    if (count >= 0 && size > 65536)
        ASAN_POISON_MEMORY_REGION((char *)buffer + count, size - (size_t)count);
    return count;
}

/* Two mistakes, by which a test shows that each sanitizer's report fails a run. */
int read_past_a_request(int fd) {
    char *buffer = malloc(1 << 20);
    return buffer[__wrap_read(fd, buffer, 1 << 20)];
}

int overflow(int number) { return number * number; }
