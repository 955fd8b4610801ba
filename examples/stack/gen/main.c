#include <stdio.h>
#include <stdlib.h>

/* Prints the first squares, into the file that a second argument names if there is one. */
int main(int argc, char **argv) {
  FILE *out = argc > 2 ? fopen(argv[2], "w") : stdout;
  if (argc < 2 || !out) return 1;
  for (int n = 0; n < atoi(argv[1]); n++) fprintf(out, "%d, ", n * n);
  return fclose(out);
}
