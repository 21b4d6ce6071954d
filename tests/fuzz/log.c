/* Compressed files, text encodings, markers, Base64, and recovery from damage. */
#include "fuzz.h"
#include "host/decode/recording.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct diagnostics diagnostics = {0};
    struct source source;

    if (source_open(&source, as_file(bytes, size), &(struct source_choice){0}, &diagnostics)) {
        struct recording *recording = recording_open(&source, &diagnostics);

        /* There is always a result or a reason. */
        if ((recording == NULL) != (diagnostics.error != NULL))
            abort();
        recording_close(recording);
    } else {
        source_close(&source);
    }
    diagnostics_free(&diagnostics);
    return 0;
}
