/* Makes a software key look like /dev/hidraw0 to the program that preloads this.
 *
 * To find the key, a program reads /sys or lists /dev. Both are swapped for a tree in which the key
 * is the only device. To use the key, it opens the device. That connects to the key's socket, which
 * already reads, writes and polls as hidraw does, so only fstat and the ioctls are left to answer.
 *
 * Nothing here may take a lock or allocate. Browsers fork while other threads are in these
 * functions, and then call them in the child, where a lock that was held is never released.
 *
 * The tree is the folder that this library is loaded from, since a program may clear its
 * environment. The Python module beside this file writes it, with all that is known of the key.
 */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/hidraw.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* Gives next_FUNCTION(), which is the C library's own. dlsym locks, so the look-up is done when
 * this library loads, unless another library's constructor needs it before that. */
#define NEXT(function)                                                                       \
    static __typeof__(&function) next_##function(void) {                                     \
        static void *_Atomic found;                                                          \
        if (!found) found = dlsym(RTLD_NEXT, #function);                                     \
        return (__typeof__(&function))found;                                                 \
    }                                                                                        \
    __attribute__((constructor)) static void find_##function(void) { next_##function(); }

/* ---- The tree ---- */

#define KEY_NODE "/dev/hidraw0"
enum { SWAPPED_MAX = 1024 };

/* The tree's path is the first tree_len() bytes of `library`. It is looked up as NEXT does. */
static const char *library;
static size_t tree_len(void) {
    static atomic_size_t len;
    Dl_info found;
    if (!len && dladdr(&library, &found)) {
        library = found.dli_fname;
        len = strrchr(library, '/') - library;
    }
    return len;
}
__attribute__((constructor)) static void find_tree(void) { tree_len(); }

/* Where the tree has `path`, or else `path` itself if that would be too long. */
static const char *in_tree(const char *path, char joined[SWAPPED_MAX]) {
    size_t len = tree_len();
    if (len + 1 + strlen(path) >= SWAPPED_MAX) return path;
    strcpy(stpcpy(mempcpy(joined, library, len), "/"), path);
    return joined;
}
#define IN_TREE(path) in_tree(path, (char[SWAPPED_MAX]){0})

NEXT(fstat64)
NEXT(stat64)

static bool is_within(const char *path, const char *folder) {
    size_t len = strlen(folder);
    return strncmp(path, folder, len) == 0 && (path[len] == '/' || path[len] == '\0');
}

static bool is_root(int folder) {
    struct stat64 it, root;
    return folder >= 0 && next_fstat64()(folder, &it) == 0 && next_stat64()("/", &root) == 0 &&
           it.st_dev == root.st_dev && it.st_ino == root.st_ino;
}

/* The headers promise that a path is never null, but programs pass null to probe for a call. */
static bool is_null(const char *volatile path) { return path == NULL; }

/* What to use in place of `path`. libudev walks a path one name at a time, from the root. */
static const char *swap(int folder, const char *path, char swapped[SWAPPED_MAX]) {
    if (is_null(path)) return path;
    bool is_ours = is_within(path, "/sys") || strcmp(path, KEY_NODE) == 0 ||
                   (is_within(path, "sys") && is_root(folder));
    return is_ours ? in_tree(path, swapped) : path;
}
#define SWAP_AT(folder, path) swap(folder, path, (char[SWAPPED_MAX]){0})
#define SWAP(path) SWAP_AT(AT_FDCWD, path)

/* Turns a path in the tree's /sys back into what it stands for, and gives its new length. */
static ssize_t swap_back(char *path, ssize_t len) {
    ssize_t tree = tree_len(), sys = tree + strlen("/sys");
    if (len < sys || memcmp(path, IN_TREE("sys"), sys) != 0) return len;
    if (len > sys && path[sys] != '/' && path[sys] != '\0') return len;
    memmove(path, path + tree, len - tree);
    return len - tree;
}

#define WRAP(type, function, parameters, ...)                                                \
    NEXT(function)                                                                           \
    type function parameters { return next_##function()(__VA_ARGS__); }
WRAP(int, access, (const char *path, int mode), SWAP(path), mode)
WRAP(int, faccessat, (int at, const char *path, int mode, int flags), at, SWAP_AT(at, path), mode,
     flags)
WRAP(FILE *, fopen, (const char *path, const char *mode), SWAP(path), mode)
WRAP(FILE *, fopen64, (const char *path, const char *mode), SWAP(path), mode)
WRAP(DIR *, opendir, (const char *path),
     strcmp(path, "/dev") && strcmp(path, "/dev/") ? SWAP(path) : IN_TREE("dev"))
WRAP(int, statx, (int at, const char *path, int flags, unsigned mask, struct statx *status), at,
     SWAP_AT(at, path), flags, mask, status)

NEXT(readlinkat)
ssize_t readlinkat(int at, const char *path, char *target, size_t room) {
    return swap_back(target, next_readlinkat()(at, SWAP_AT(at, path), target, room));
}
ssize_t readlink(const char *path, char *target, size_t room) {
    return readlinkat(AT_FDCWD, path, target, room);
}

NEXT(realpath)
char *realpath(const char *path, char *resolved) {
    resolved = next_realpath()(SWAP(path), resolved);
    if (resolved) swap_back(resolved, strlen(resolved) + 1);
    return resolved;
}
char *canonicalize_file_name(const char *path) { return realpath(path, NULL); }

/* What _FORTIFY_SOURCE calls in place of those, with the size of the buffer. */
ssize_t __readlinkat_chk(int at, const char *path, char *target, size_t room, size_t size) {
    if (room > size) abort();
    return readlinkat(at, path, target, room);
}
ssize_t __readlink_chk(const char *path, char *target, size_t room, size_t size) {
    return __readlinkat_chk(AT_FDCWD, path, target, room, size);
}
char *__realpath_chk(const char *path, char *resolved, size_t size) {
    if (size < PATH_MAX) abort();
    return realpath(path, resolved);
}

/* ---- The device ---- */

/* The latest connections, by inode: unlike a descriptor's number, that outlives dup and is not
 * handed out again after close. A process that never opens the key is left as it was. */
enum { REMEMBERED = 256 };
static _Atomic ino64_t connections[REMEMBERED];
static atomic_uint connection_count;

static bool is_connection(mode_t mode, ino64_t inode) {
    for (unsigned i = 0; S_ISSOCK(mode) && i < REMEMBERED && i < connection_count; i++)
        if (connections[i] == inode) return true;
    return false;
}

static int connect_to_key(int flags) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    next_readlinkat()(AT_FDCWD, IN_TREE("socket"), address.sun_path, sizeof address.sun_path - 1);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | (flags & O_CLOEXEC ? SOCK_CLOEXEC : 0), 0);
    if (fd < 0) return -1;
    struct stat64 status;
    if (connect(fd, (struct sockaddr *)&address, sizeof address) || next_fstat64()(fd, &status)) {
        close(fd);
        errno = ENODEV;
        return -1;
    }
    fcntl(fd, F_SETFL, flags & O_NONBLOCK);
    connections[connection_count++ % REMEMBERED] = status.st_ino;
    return fd;
}

/* The mode is an argument only if a file may be created. */
#define MODE_AFTER(flags)                                                                    \
    ({                                                                                       \
        va_list rest;                                                                        \
        va_start(rest, flags);                                                               \
        bool creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;                \
        mode_t mode = creates ? va_arg(rest, mode_t) : 0;                                    \
        va_end(rest);                                                                        \
        mode;                                                                                \
    })

/* The names that end in _2 are what _FORTIFY_SOURCE calls when the flags are not a constant. */
#define WRAP_OPEN(open, openat)                                                              \
    NEXT(openat)                                                                             \
    int openat(int at, const char *path, int flags, ...) {                                   \
        if (!is_null(path) && strcmp(path, KEY_NODE) == 0) return connect_to_key(flags);     \
        return next_##openat()(at, SWAP_AT(at, path), flags, MODE_AFTER(flags));             \
    }                                                                                        \
    int open(const char *path, int flags, ...) {                                             \
        return openat(AT_FDCWD, path, flags, MODE_AFTER(flags));                             \
    }                                                                                        \
    int __##open##_2(const char *path, int flags) { return open(path, flags, 0); }           \
    int __##openat##_2(int at, const char *path, int flags) { return openat(at, path, flags, 0); }
WRAP_OPEN(open, openat)
WRAP_OPEN(open64, openat64)

/* `wide` is 64 or nothing. Programs built for glibc before 2.33 call the names with an x. */
#define WRAP_STAT(wide)                                                                      \
    NEXT(fstatat##wide)                                                                      \
    int fstatat##wide(int at, const char *path, struct stat##wide *status, int flags) {      \
        int result = next_fstatat##wide()(at, SWAP_AT(at, path), status, flags);             \
        if (result == 0 && (is_connection(status->st_mode, status->st_ino) ||                \
                            (!is_null(path) && strcmp(path, KEY_NODE) == 0)))                \
            status->st_mode = S_IFCHR | S_IRUSR | S_IWUSR;                                   \
        return result;                                                                       \
    }                                                                                        \
    int fstat##wide(int fd, struct stat##wide *status) {                                     \
        int result = next_fstat##wide()(fd, status);                                         \
        if (result == 0 && is_connection(status->st_mode, status->st_ino))                   \
            status->st_mode = S_IFCHR | S_IRUSR | S_IWUSR;                                   \
        return result;                                                                       \
    }                                                                                        \
    int stat##wide(const char *path, struct stat##wide *status) {                            \
        return fstatat##wide(AT_FDCWD, path, status, 0);                                     \
    }                                                                                        \
    int lstat##wide(const char *path, struct stat##wide *status) {                           \
        return fstatat##wide(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);                   \
    }                                                                                        \
    int __fxstat##wide(int version, int fd, struct stat##wide *status) {                     \
        return fstat##wide(fd, status);                                                      \
    }                                                                                        \
    int __xstat##wide(int version, const char *path, struct stat##wide *status) {            \
        return stat##wide(path, status);                                                     \
    }                                                                                        \
    int __lxstat##wide(int version, const char *path, struct stat##wide *status) {           \
        return lstat##wide(path, status);                                                    \
    }                                                                                        \
    int __fxstatat##wide(int version, int at, const char *path, struct stat##wide *status,   \
                         int flags) {                                                        \
        return fstatat##wide(at, path, status, flags);                                       \
    }
NEXT(fstat)
WRAP_STAT()
WRAP_STAT(64)

/* Copies one of the tree's files, as far as there is room, and gives the length copied. */
static int give(const char *name, void *out, size_t room) {
    int fd = next_openat()(AT_FDCWD, IN_TREE(name), O_RDONLY | O_CLOEXEC);
    if (fd < 0) return -1;
    int len = read(fd, out, room);
    close(fd);
    return len;
}

static int answer(unsigned long request, void *out) {
    size_t room = _IOC_SIZE(request);
    switch (_IOC_NR(request)) {
    case _IOC_NR(HIDIOCGRDESCSIZE):
        return give("ioctl/descriptor-size", out, room) < 0 ? -1 : 0;
    case _IOC_NR(HIDIOCGRDESC): {
        struct hidraw_report_descriptor *descriptor = out;
        return give("ioctl/descriptor", descriptor->value, sizeof descriptor->value) < 0 ? -1 : 0;
    }
    case _IOC_NR(HIDIOCGRAWINFO):
        return give("ioctl/info", out, room) < 0 ? -1 : 0;
    case _IOC_NR(HIDIOCGRAWNAME(0)):
        return give("ioctl/name", out, room);
    case _IOC_NR(HIDIOCGRAWUNIQ(0)):
        return give("ioctl/uniq", out, room);
    default:
        errno = ENOTTY;
        return -1;
    }
}

NEXT(ioctl)
int ioctl(int fd, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    struct stat64 status;
    if (_IOC_TYPE(request) == _IOC_TYPE(HIDIOCGRDESC) && next_fstat64()(fd, &status) == 0 &&
        is_connection(status.st_mode, status.st_ino))
        return answer(request, argument);
    return next_ioctl()(fd, request, argument);
}
