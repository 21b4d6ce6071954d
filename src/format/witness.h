/* What signal-witness sends to kymo run: a byte for each signal, and a zero to answer a question.
 */
#ifndef KYMO_FORMAT_WITNESS_H
#define KYMO_FORMAT_WITNESS_H

#include <signal.h>
#include <stdint.h>
#include <sys/signalfd.h>

#define KYMO_SIGNAL_KINDS 256u
#define KYMO_SIGNAL_HAS_VALUE 0x80u

/* Only signals of the same kind can be copies of one another. */
static inline uint8_t kymo_signal_kind(const struct signalfd_siginfo *details)
{
    return (uint8_t)(details->ssi_signo |
                     (details->ssi_code == SI_QUEUE ? KYMO_SIGNAL_HAS_VALUE : 0));
}

#endif
