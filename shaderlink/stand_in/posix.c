/* system.h on Linux and macOS. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "channel.h"
#include "installation.h"

/* The engine's other threads may start programs, which must not inherit our descriptors. macOS lacks this flag. */
#ifndef SOCK_CLOEXEC
#define SOCK_CLOEXEC 0
#endif

extern char **environ;

static char library[PATH_MAX], validator[PATH_MAX];
static void *handle;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void lock(void) { pthread_mutex_lock(&mutex); }
void unlock(void) { pthread_mutex_unlock(&mutex); }

static void put_beside(char *path, const char *sibling, const char *name) {
    const char *slash = strrchr(sibling, '/');
    if (!slash || snprintf(path, PATH_MAX, "%.*s/%s", (int)(slash - sibling), sibling, name) >= PATH_MAX) *path = 0;
}

/* A forked child often closes all that it has inherited. If we closed our connections only later, their numbers could
 * belong to the child's own files by then. */
static void leave_connections_to_parent(void) {
    drop_all_kept();
    unlock();
}

/* This runs on loading, because an engine may load us by a relative path and then change its folder. */
__attribute__((constructor)) static void find_own_folder(void) {
    Dl_info own;
    char path[PATH_MAX];
    if (dladdr(library, &own) && realpath(own.dli_fname, path)) put_beside(library, path, REAL_LIBRARY);
    pthread_atfork(lock, unlock, leave_connections_to_parent);
}

/* An engine may unload DXC after each compile. We would then lose our connections without closing them. And the real
 * library would stay loaded under the same soname, so the engine's next `dlopen` by name would find it instead of us. */
static void stay_loaded(void) {
    Dl_info own;
    if (dladdr(library, &own)) dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

static void load(void) {
    stay_loaded();
    /* DXC asks for its validator by its bare name, which finds one that is loaded already. */
    put_beside(validator, library, VALIDATOR);
    void *loaded = dlopen(access(validator, F_OK) == 0 ? validator : VALIDATOR, RTLD_LAZY);
    Dl_info found;
    if (!(loaded && dladdr(dlsym(loaded, "DxcCreateInstance"), &found) && realpath(found.dli_fname, validator)))
        *validator = 0;
    if (!(handle = *library ? dlopen(library, RTLD_LAZY) : NULL))
        fprintf(stderr, "shaderlink: the stand-in cannot load %s: %s\n", REAL_LIBRARY, *library ? dlerror() : "");
}

void *real_function(const char *name) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return handle ? dlsym(handle, name) : NULL;
}

Path real_library_path(void) { return (Path){library, strlen(library)}; }
Path validator_path(void) { return (Path){validator, strlen(validator)}; }

static int64_t milliseconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* A signal must not start the wait anew, or an engine with a timer would wait for a stuck server forever. */
static bool is_ready(int descriptor, short event, int milliseconds) {
    struct pollfd wanted = {descriptor, event, 0};
    for (int64_t deadline = milliseconds_now() + milliseconds;;) {
        int64_t left = deadline - milliseconds_now();
        int count = poll(&wanted, 1, left > 0 ? (int)left : 0);
        if (count >= 0 || errno != EINTR) return count > 0;
    }
}

bool ask_for_address(char *text, size_t capacity) {
    char *by_python[] = {PYTHON, "-P", START_SCRIPT, "address", NULL};
    char *by_name[] = {"shaderlink", "server", "address", NULL};
    char **words = access(PYTHON, X_OK) == 0 && access(START_SCRIPT, R_OK) == 0 ? by_python : by_name;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) return false;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], 1);
    posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, 2, "/dev/null", O_WRONLY, 0);
    pid_t child;
    bool has_started = posix_spawnp(&child, words[0], &actions, NULL, words, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    ssize_t size = -1;
    if (has_started) {
        /* The child writes its answer in one piece. It may first wait for a stuck server, and then for a new one. */
        if (is_ready(ends[0], POLLIN, 4 * SILENCE_MILLISECONDS)) size = read(ends[0], text, capacity - 1);
        else kill(child, SIGKILL);
        while (waitpid(child, NULL, 0) < 0 && errno == EINTR) {}
    }
    close(ends[0]);
    text[size > 0 ? size : 0] = 0;
    return size > 0;
}

uint64_t process_state(void) {
    uint64_t state = (uint64_t)getpid();
    for (char **variable = environ; variable && *variable; variable++)
        for (const char *each = *variable; *each; each++) state = state * 1099511628211u + (unsigned char)*each;
    return state;
}

/* The private folder may have been cleaned away since we were told of it, and made again by someone else. */
static bool is_our_users(int descriptor) {
#ifdef SO_PEERCRED
    struct ucred peer;
    return !getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) && peer.uid == geteuid();
#else
    uid_t user;
    return !getpeereid(descriptor, &user, &(gid_t){0}) && user == geteuid();
#endif
}

Connection connect_to(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path) return NO_CONNECTION;
    strcpy(address.sun_path, path);
    int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0) return NO_CONNECTION;
    fcntl(descriptor, F_SETFL, O_NONBLOCK);
    if (connect(descriptor, (struct sockaddr *)&address, sizeof address) == 0 && is_our_users(descriptor)) return descriptor;
    close(descriptor);
    return NO_CONNECTION;
}

static bool transfer(Connection connection, char *data, size_t size, short event) {
    for (int descriptor = (int)connection; size;) {
        ssize_t count = event == POLLIN ? recv(descriptor, data, size, 0) : send(descriptor, data, size, MSG_NOSIGNAL);
        if (count > 0) data += count, size -= (size_t)count;
        else if (count == 0 || (errno != EAGAIN && errno != EINTR)) return false;
        else if (!is_ready(descriptor, event, SILENCE_MILLISECONDS)) return false;
    }
    return true;
}

bool send_all(Connection to, const void *data, size_t size) { return transfer(to, (char *)data, size, POLLOUT); }
bool receive_all(Connection from, void *data, size_t size) { return transfer(from, data, size, POLLIN); }
void disconnect(Connection connection) { close((int)connection); }

uint32_t add_atomically(volatile uint32_t *number, int change) {
    return __atomic_add_fetch(number, (uint32_t)change, __ATOMIC_ACQ_REL);
}

void *allocate_for_caller(size_t size) { return malloc(size); }
