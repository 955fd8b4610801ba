#ifndef GREET_H
#define GREET_H

#ifdef __cplusplus
extern "C" {
#endif

/* Prints a greeting, and returns its length. */
int greet(const char *name);

#ifdef __cplusplus
}
#endif

#endif
