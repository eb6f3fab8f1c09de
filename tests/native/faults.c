/* Preloaded into a test's daemon, to spoil one write, change or sync that the C extension makes.
 * TEST_FAULT_ORDER names a file that holds a `struct order`, which test_faults.py fills in. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum call { NONE, WRITE, FSYNC, FDATASYNC, CHMOD, CHOWN, UTIME };

static struct order {
    atomic_int call; /* Becomes NONE when the fault strikes. */
    int passing;     /* Such calls to let through first. */
    int part;        /* The bytes that are written all the same; for others, whether it is done. */
    int error;
    int kill;
} *order;

__attribute__((constructor)) static void map_order(void) {
    int fd = open(getenv("TEST_FAULT_ORDER"), O_RDWR);
    order = mmap(NULL, sizeof *order, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
}

static int strikes(int call, void *caller) {
    Dl_info place;
    if (order->call != call || !dladdr(caller, &place) || !strstr(place.dli_fname, "/_native."))
        return 0;
    return order->passing-- <= 0 && atomic_compare_exchange_strong(&order->call, &call, NONE);
}

static ssize_t spoil(ssize_t result) {
    if (order->kill)
        raise(SIGKILL);
    errno = order->error;
    return order->error ? -1 : result;
}

ssize_t pwritev64v2(int fd, const struct iovec *parts, int count, off64_t offset, int flags) {
    if (!strikes(WRITE, __builtin_return_address(0)))
        return syscall(SYS_pwritev2, fd, parts, count, offset, 0, flags);
    struct iovec part = parts[0];
    if (part.iov_len > (size_t)order->part)
        part.iov_len = (size_t)order->part;
    return spoil(syscall(SYS_pwritev2, fd, &part, 1, offset, 0, flags));
}

ssize_t pwritev2(int, const struct iovec *, int, off_t, int) __attribute__((alias("pwritev64v2")));

static int sync_by(long number, int fd, int struck) {
    if (!struck)
        return (int)syscall(number, fd);
    return (int)spoil(order->part ? syscall(number, fd) : 0);
}

int fsync(int fd) { return sync_by(SYS_fsync, fd, strikes(FSYNC, __builtin_return_address(0))); }

int fdatasync(int fd) {
    return sync_by(SYS_fdatasync, fd, strikes(FDATASYNC, __builtin_return_address(0)));
}

#define CHANGE(call, ...)                                                                          \
    (int)(!strikes(call, __builtin_return_address(0)) ? syscall(__VA_ARGS__)                       \
                                                      : spoil(order->part ? syscall(__VA_ARGS__) : 0))

int fchmod(int fd, mode_t mode) { return CHANGE(CHMOD, SYS_fchmod, fd, mode); }

int fchown(int fd, uid_t uid, gid_t gid) { return CHANGE(CHOWN, SYS_fchown, fd, uid, gid); }

int futimens(int fd, const struct timespec times[2]) {
    return CHANGE(UTIME, SYS_utimensat, fd, NULL, times, 0);
}
