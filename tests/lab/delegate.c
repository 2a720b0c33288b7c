/* A TFLite external delegate that really loads and claims no node. The option "mode" makes it fail or crash. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct delegate {
    void *data;
    int (*prepare)(void *context, void *self);
    void *unused[8];
};

static int prepare(void *context, void *self) {
    const char *mode = ((struct delegate *)self)->data;
    if (strcmp(mode, "crash") == 0) {
        fputs("driver assertion failed\n", stderr);
        abort();
    }
    return strcmp(mode, "fail") == 0;
}

void *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void *report) {
    struct delegate *made = calloc(1, sizeof *made);
    made->data = strdup(count ? values[0] : "");
    made->prepare = prepare;
    return made;
}

void tflite_plugin_destroy_delegate(void *made) { free(made); }
