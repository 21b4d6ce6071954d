/* `kymo __complete WORD...`, which only the scripts in packaging/ call. */
#ifndef KYMO_CLI_COMPLETION_H
#define KYMO_CLI_COMPLETION_H

/*
 * `words` follow "kymo", and the last is being typed. Prints a line for each word that it may
 * become, with a tab and a description. A last line says what the shell is to add: "nothing",
 * "files", or "command N" if another program's line starts at words[N].
 */
void print_completions(int count, char **words);

#endif
