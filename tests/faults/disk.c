/* Preloaded into a process, this makes a chosen write or sync of its state folder fail. disk.py steers it. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { WRITE = 1, SYNC };
enum { LOST = 1, SAVED, FULL, FATAL };

/* Shared with the test. The call that brings `countdown` to 0 fails. */
static volatile struct {
    int sort, way, countdown;
} *plan;
static const char *folder;

__attribute__((constructor)) static void load(void) {
    int file = open(getenv("DISK_PLAN"), O_RDWR);
    folder = getenv("MASKGATE_STATE");
    plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
}

static int is_state(int file) {
    char link[32], path[PATH_MAX] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return readlink(link, path, sizeof path - 1) > 0 && !strncmp(path, folder, strlen(folder));
}

/* The way in which this call fails, or 0. */
static int fault(int sort, int file) {
    if (!plan || plan->sort != sort || !is_state(file)) return 0;
    int left = __atomic_sub_fetch(&plan->countdown, 1, __ATOMIC_SEQ_CST), way = plan->way;
    return left == 0 || (left < 0 && way == FULL) ? way : 0;
}

#define FAILING(sort, type, name, parameters, ...)                     \
    type name parameters {                                             \
        static type(*real) parameters;                                 \
        if (!real) real = dlsym(RTLD_NEXT, #name);                     \
        int way = fault(sort, file);                                   \
        if (!way) return real(__VA_ARGS__);                            \
        if (way == SAVED || way == FATAL) real(__VA_ARGS__);           \
        if (way == FATAL) raise(SIGKILL);                              \
        errno = way == FULL ? ENOSPC : EIO;                            \
        return -1;                                                     \
    }

FAILING(WRITE, ssize_t, write, (int file, const void *bytes, size_t size), file, bytes, size)
FAILING(WRITE, ssize_t, pwrite, (int file, const void *bytes, size_t size, off_t at), file, bytes, size, at)
FAILING(WRITE, ssize_t, pwrite64, (int file, const void *bytes, size_t size, off64_t at), file, bytes, size, at)
FAILING(WRITE, int, ftruncate, (int file, off_t size), file, size)
FAILING(WRITE, int, ftruncate64, (int file, off64_t size), file, size)
FAILING(SYNC, int, fsync, (int file), file)
FAILING(SYNC, int, fdatasync, (int file), file)
