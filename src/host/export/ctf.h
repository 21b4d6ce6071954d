/* CTF 1.8, in the shape of an LTTng kernel trace, so that Trace Compass shows its kernel views. */
#ifndef KYMO_HOST_CTF_H
#define KYMO_HOST_CTF_H

#include "host/export/subject.h"
#include "host/export/trace_folder.h"

bool write_ctf(const struct subject *subject, struct trace_place place);

#endif
