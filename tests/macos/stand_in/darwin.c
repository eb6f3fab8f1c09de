/* A stand-in for what Darwin's C library has and Linux's lacks, loaded with LD_PRELOAD.
 *
 * Its numbers and structures are those of xnu's headers, and so are its refusals: there is no
 * O_PATH, only what may be read can be opened, and a socket's address holds 104 bytes.
 * It shows that cowfs's logic holds together. It does not show how macOS behaves.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <sched.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

#define LINUX(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define D_O_SYMLINK 0x200000 /* On Linux, this very number is O_PATH. */
#define D_O_EXEC 0x40000000
#define D_MSG_NBIO 0x20000

struct d_flock { off_t start, len; pid_t pid; short type, whence; };
struct d_fstore { unsigned flags; int posmode; off_t offset, length, bytesalloc; };
struct d_fpunchhole { unsigned flags, reserved; off_t offset, length; };
struct d_xucred { unsigned version; uid_t uid; short ngroups; gid_t groups[16]; };
struct d_statfs {
    uint32_t bsize; int32_t iosize; uint64_t blocks, bfree, bavail, files, ffree;
    int32_t fsid[2]; uid_t owner; uint32_t type, flags, fssubtype;
    char fstypename[16], mntonname[1024], mntfromname[1024];
    uint32_t flags_ext, reserved[7];
};
struct d_bsdinfo {
    uint32_t flags, status, xstatus, pid, ppid, uid, gid, ruid, rgid, svuid, svgid, rfu;
    char comm[16], name[32];
    uint32_t nfiles, pgid, pjobc, tdev, tpgid; int32_t nice; uint64_t start_sec, start_usec;
};

static int fail(int code) { errno = code; return -1; }

static const char *behind(int fd) {
    static __thread char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return path;
}

static ssize_t slurp(const char *format, int pid, char *into, size_t room) {
    char path[64];
    snprintf(path, sizeof path, format, pid);
    int fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY);
    if (fd < 0) return fail(ESRCH);
    ssize_t size = read(fd, into, room);
    close(fd);
    return size;
}

/* Opening. A symlink, and a directory that is open for searching only, are O_PATH underneath. */

static int open_as_darwin(int directory, const char *name, int flags, mode_t mode) {
    struct stat found;
    if ((flags & O_TMPFILE) == O_TMPFILE) return fail(EISDIR);
    if (flags & D_O_EXEC) {
        int fd = syscall(SYS_openat, directory, name, (flags & ~D_O_EXEC) | O_PATH);
        if (fd < 0 || !faccessat(AT_FDCWD, behind(fd), X_OK, AT_EACCESS)) return fd;
        close(fd);
        return fail(EACCES);
    }
    if (flags & D_O_SYMLINK) {
        int is_link = !fstatat(directory, name, &found, AT_SYMLINK_NOFOLLOW) && S_ISLNK(found.st_mode);
        if (is_link && flags & O_NOFOLLOW) return fail(ELOOP);
        flags = (is_link ? flags : flags & ~D_O_SYMLINK) | O_NOFOLLOW;
    }
    return syscall(SYS_openat, directory, name, flags, mode);
}

#define LAST(type, after) ({ va_list l; va_start(l, after); type v = va_arg(l, type); va_end(l); v; })
int open64(const char *n, int f, ...) { return open_as_darwin(AT_FDCWD, n, f, LAST(mode_t, f)); }
int openat64(int d, const char *n, int f, ...) { return open_as_darwin(d, n, f, LAST(mode_t, f)); }

int fchmod(int fd, mode_t mode) { return chmod(behind(fd), mode); }
int fchown(int fd, uid_t u, gid_t g) { return chown(behind(fd), u, g); }
ssize_t flistxattr(int fd, char *into, size_t n) { return listxattr(behind(fd), into, n); }
ssize_t fgetxattr(int fd, const char *k, void *v, size_t n) { return getxattr(behind(fd), k, v, n); }
int fremovexattr(int fd, const char *k) { return removexattr(behind(fd), k); }
ssize_t freadlink(int fd, char *into, size_t room) { return readlinkat(fd, "", into, room); }

int utimensat(int directory, const char *name, const struct timespec given[2], int flags) {
    struct timespec times[2];
    for (int i = 0; given && i < 2; i++) {
        times[i] = given[i];
        if (times[i].tv_nsec < 0) times[i].tv_nsec = times[i].tv_nsec == -1 ? UTIME_NOW : UTIME_OMIT;
    }
    if (flags == 0x20) flags = AT_SYMLINK_NOFOLLOW;
    return syscall(SYS_utimensat, directory, name, given ? times : NULL, flags);
}

int futimens(int fd, const struct timespec times[2]) { return utimensat(AT_FDCWD, behind(fd), times, 0); }

int renameatx_np(int from, const char *name, int to, const char *new_name, unsigned flags) {
    if (flags != 2 && flags != 4) return fail(EINVAL);
    return renameat2(from, name, to, new_name, flags == 2 ? RENAME_EXCHANGE : RENAME_NOREPLACE);
}

/* The clone gets the source's mode and times, as on APFS. */
int fclonefileat(int source, int directory, const char *name, uint32_t flags) {
    struct stat found;
    if (flags & ~7 || fstat(source, &found)) return fail(EINVAL);
    if (!getenv("STAND_IN_CLONES")) return fail(ENOTSUP);
    int fd = syscall(SYS_openat, directory, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd < 0) return -1;
    for (off_t offset = 0; copy_file_range(source, &offset, fd, NULL, 1 << 30, 0) > 0;) {}
    fchmod(fd, found.st_mode & 0777);
    futimens(fd, (struct timespec[]){found.st_atim, found.st_mtim});
    return close(fd);
}

int pthread_fchdir_np(int fd) {
    static __thread int before = -1;
    if (fd < 0 && before < 0) return fail(EBADF);
    if (fd >= 0) {
        if (unshare(CLONE_FS)) return -1;
        int here = syscall(SYS_openat, AT_FDCWD, ".", O_PATH | O_CLOEXEC);
        if (fchdir(fd)) return close(here), -1;
        return before = here, 0;
    }
    int failed = fchdir(before);
    close(before);
    return before = -1, failed;
}

long fpathconf(int fd, int name) { return name == 11 ? 1 : LINUX(fpathconf)(fd, name); }

/* Flushing, space and locks */

static int reopened(int fd, int (*call)(int)) {
    int real = syscall(SYS_openat, AT_FDCWD, behind(fd), O_RDONLY | O_NONBLOCK);
    if (real < 0) return errno == ELOOP || errno == EACCES ? 0 : -1;
    int failed = call(real);
    close(real);
    return failed;
}

int ffsctl(int fd, unsigned long request, uint32_t *flags, unsigned options) {
    return request == 0x80044101 && *flags == 3 && !options ? reopened(fd, syncfs) : fail(ENOTTY);
}

static int get_path(int fd, char *into) {
    ssize_t size = readlink(behind(fd), into, 1023);
    if (size < 0) return -1;
    if (size == 1023) return fail(ENOSPC);
    into[size] = 0;
    if (size > 10 && !strcmp(into + size - 10, " (deleted)")) into[size - 10] = 0;
    return 0;
}

static int lock(int fd, int command, struct d_flock *given) {
    static const short kinds[] = {-1, F_RDLCK, F_UNLCK, F_WRLCK};
    if (given->type < 1 || given->type > 3) return fail(EINVAL);
    struct flock own = {kinds[given->type], given->whence, given->start, given->len, 0};
    if (syscall(SYS_fcntl, fd, command, &own)) return -1;
    given->type = own.l_type == F_RDLCK ? 1 : own.l_type == F_UNLCK ? 2 : 3;
    return 0;
}

int fcntl64(int fd, int command, ...) {
    void *argument = LAST(void *, command);
    struct d_fstore *store = argument;
    struct d_fpunchhole *hole = argument;
    struct stat found;
    switch (command) {
    case 42: /* F_PREALLOCATE */
        if (store->posmode != 3 || store->offset || fstat(fd, &found)) return fail(EFAULT);
        return fallocate(fd, FALLOC_FL_KEEP_SIZE, found.st_size, store->length);
    case 50: return get_path(fd, argument);
    case 51: return reopened(fd, fsync);
    case 90: return lock(fd, F_OFD_SETLK, argument);
    case 92: return lock(fd, F_OFD_GETLK, argument);
    case 99: /* F_PUNCHHOLE */
        if ((hole->offset | hole->length) % 4096) return fail(EFAULT);
        return fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, hole->offset, hole->length);
    }
    return LINUX(fcntl64)(fd, command, argument);
}

/* Sockets */

static int is_too_long(const struct sockaddr *address, socklen_t size) {
    return address->sa_family == AF_UNIX && size > offsetof(struct sockaddr_un, sun_path) + 104;
}

int bind(int fd, __CONST_SOCKADDR_ARG to, socklen_t size) {
    return is_too_long(to.__sockaddr__, size) ? fail(ENAMETOOLONG) : LINUX(bind)(fd, to, size);
}

int connect(int fd, __CONST_SOCKADDR_ARG to, socklen_t size) {
    return is_too_long(to.__sockaddr__, size) ? fail(ENAMETOOLONG) : LINUX(connect)(fd, to, size);
}

int socketpair(int family, int kind, int protocol, int made[2]) {
    if ((kind & 0xF) == SOCK_SEQPACKET) return fail(EPROTONOSUPPORT);
    return LINUX(socketpair)(family, kind, protocol, made);
}

ssize_t send(int fd, const void *data, size_t size, int flags) {
    flags = flags & D_MSG_NBIO ? (flags & ~D_MSG_NBIO) | MSG_DONTWAIT : flags & ~MSG_DONTWAIT;
    return LINUX(send)(fd, data, size, flags);
}

int getsockopt(int fd, int level, int name, void *value, socklen_t *size) {
    struct ucred peer;
    socklen_t room = sizeof peer;
    if (level || name > 2) return LINUX(getsockopt)(fd, level, name, value, size);
    if (LINUX(getsockopt)(fd, SOL_SOCKET, SO_PEERCRED, &peer, &room)) return -1;
    if (*size != (name == 1 ? sizeof(struct d_xucred) : sizeof(pid_t))) return fail(EINVAL);
    if (name == 1) *(struct d_xucred *)value = (struct d_xucred){.uid = peer.uid};
    else *(pid_t *)value = peer.pid;
    return 0;
}

/* Processes */

int sysctlbyname(const char *name, char *value, size_t *size, void *new, size_t new_size) {
    if (strcmp(name, "kern.bootsessionuuid") || new || new_size || *size < 37) return fail(ENOENT);
    *size = slurp("/proc/sys/kernel/random/boot_id", 0, value, 37);
    return value[36] = 0;
}

int sysctl(int *name, unsigned length, char *value, size_t *size, void *new, size_t new_size) {
    if (length != 3 || name[0] != 1 || name[1] != 49 || new || new_size) return fail(ENOENT);
    ssize_t words = slurp("/proc/%d/cmdline", name[2], value + 4, *size / 2);
    ssize_t rest = words < 0 ? -1 : slurp("/proc/%d/environ", name[2], value + 4 + words, *size / 4);
    return rest < 0 ? fail(EINVAL) : (*size = 4 + words + rest, 0);
}

int proc_pidinfo(int pid, int flavor, uint64_t argument, struct d_bsdinfo *into, int size) {
    char text[1024] = "", state;
    unsigned long long ticks;
    if (flavor != 3 || argument || size != sizeof *into) return errno = EINVAL, 0;
    if (slurp("/proc/%d/stat", pid, text, sizeof text - 1) <= 0) return errno = ESRCH, 0;
    *into = (struct d_bsdinfo){.pid = pid, .status = 2};
    sscanf(text, "%*d (%15[^)]", into->comm);
    sscanf(strrchr(text, ')'), ") %c %u %*d %*d %*d %*d %*u %*u %*u %*u %*u %*u %*u %*d %*d %*d %*d "
           "%*d %*d %llu", &state, &into->ppid, &ticks);
    into->start_sec = ticks / 100, into->start_usec = ticks % 100 * 10000;
    return state == 'Z' ? (errno = ESRCH, 0) : size;
}

/* With a path, only those whose current directory lies there. */
int proc_listpidspath(uint32_t kind, uint32_t detail, const char *path, uint32_t flags, pid_t *into, int room) {
    if (kind != 1 || detail || (path && !(flags & 1))) return fail(EINVAL);
    DIR *all = opendir("/proc");
    int count = 0;
    for (struct dirent *each; (each = readdir(all)) && count < room / 4;) {
        char link[300], directory[4096] = "";
        snprintf(link, sizeof link, "/proc/%s/cwd", each->d_name);
        if (path && (readlink(link, directory, 4095) < 0 || strncmp(directory, path, strlen(path))))
            continue;
        if (atoi(each->d_name)) into[count++] = atoi(each->d_name);
    }
    closedir(all);
    return count * 4;
}

int proc_listpids(uint32_t kind, uint32_t detail, pid_t *into, int room) {
    return proc_listpidspath(kind, detail, NULL, 0, into, room);
}

/* Mounts */

int getfsstat(struct d_statfs *into, int room, int flags) {
    if (flags != 2) return fail(EINVAL);
    FILE *table = setmntent("/proc/self/mounts", "r");
    struct mntent each;
    char text[8192];
    int count = 0;
    for (; getmntent_r(table, &each, text, sizeof text); count++) {
        if (!into) continue;
        if (count == room / (int)sizeof *into) break;
        into[count] = (struct d_statfs){0};
        strncpy(into[count].fstypename, strncmp(each.mnt_type, "fuse.", 5) ? "apfs" : "macfuse", 15);
        strncpy(into[count].mntonname, each.mnt_dir, 1023);
        strncpy(into[count].mntfromname, each.mnt_fsname, 1023);
    }
    endmntent(table);
    return count;
}

int unmount(const char *path, int flags) {
    if (flags & ~0x80000) return fail(EINVAL);
    return umount2(path, flags ? MNT_FORCE | MNT_DETACH : 0);
}
