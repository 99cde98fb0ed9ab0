/* A new file outlasts a crash only once its name does. */
#ifndef PGHAUL_BASE_FOLDER_H
#define PGHAUL_BASE_FOLDER_H

/* Flushes the directory that holds `path`, if its file system can do that. */
void folder_flush(const char *path);

#endif
