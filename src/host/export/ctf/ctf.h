/* CTF 1.8, in the shape of an LTTng kernel trace, so that Trace Compass shows its kernel views. */
#ifndef KYMO_HOST_CTF_H
#define KYMO_HOST_CTF_H

#include "host/export/ctf/trace_folder.h"
#include "host/profile/session.h"

bool write_ctf(const struct session *session, struct trace_place place);

#endif
