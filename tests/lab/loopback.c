/* adbd is a root shell with no login, and listens on every interface and on vsock.
   Preloaded, this keeps it to loopback. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

int bind(int descriptor, const struct sockaddr *address, socklen_t length) {
    int (*real_bind)(int, const struct sockaddr *, socklen_t) = dlsym(RTLD_NEXT, "bind");
    if (address->sa_family == AF_UNIX) return real_bind(descriptor, address, length);
    if (address->sa_family != AF_INET6) {
        errno = EACCES;
        return -1;
    }
    struct sockaddr_in6 local;
    memcpy(&local, address, sizeof local);
    inet_pton(AF_INET6, "::ffff:127.0.0.1", &local.sin6_addr);
    return real_bind(descriptor, (struct sockaddr *)&local, sizeof local);
}
