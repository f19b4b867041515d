/* The bytes of a spool record: stretches, one after another. This is a stored format: change it
 * only together with SPOOL_FORMAT, and keep reading the old one.
 *
 *   stretch = number*10 channel NUL cause NUL reads NUL message*count    (numbers: 64 bits,
 * little-endian) message = size bytes                                       (size: 32 bits,
 * little-endian)
 */
#pragma once

#include "store/ledger.h"
#include "store/spans.h"

/* Messages of one channel that follow one mark and arrived together. A stretch without messages
 * is a note: it says that its span has heard everything up to its mark.
 *
 * From the stream, a stretch is one entry, whose id is its mark. Without a message it is a gap,
 * from its span's beginning until `received_at`. */
typedef struct {
    Span span; /* without bridge_id and heard */
    bool passive;
    bool from_stream;
    const char *reads; /* the address of the stream that the bridge was reading too, or NULL */
    Mark mark;
    gint64 first; /* how many messages lie between the mark and this stretch */
    gint64 count;
    Position position; /* of its first message */
    Instant received_at;
    const char *messages; /* once read: where they begin, for record_read_message */
} Stretch;

/* Begins a stretch with no messages. Returns its offset, for record_add_message. */
size_t record_add_stretch(GString *record, const Stretch *stretch);

/* Adds to the last stretch. Of a message past REPORT_MAX_SIZE, only the beginning is kept. */
void record_add_message(GString *record, size_t stretch_offset, const char *bytes, size_t size);

/* Each returns where the next one begins. The results point into the record, which the spool has
 * checked against its checksum. */
const char *record_read_stretch(const char *at, Stretch *stretch);
const char *record_read_message(const char *at, Report *report);
