/* Streams the recording to the UART. */
#ifndef UPLINK_H
#define UPLINK_H

/* Sends a buffer of what is new. Call it often enough that the rings do not wrap in between. */
void send_recording(void);

#endif
