#include "greet.h"

#include <stdio.h>

int greet(const char *name) { return printf("Hello, %s, from greet %s\n", name, GREET_VERSION); }
