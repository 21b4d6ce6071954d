/* Undoes the transfer encodings of a saved e-mail: quoted-printable and Base64. */
#ifndef KYMO_HOST_INPUT_MAIL_H
#define KYMO_HOST_INPUT_MAIL_H

#include "host/util/blob.h"

/*
 * Returns the text of all its parts, or a closed blob if this is no mail. Lines keep their numbers
 * up to the first part in Base64.
 */
struct blob decode_mail(struct blob text, struct diagnostics *diagnostics);

#endif
