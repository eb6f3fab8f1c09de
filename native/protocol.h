/* The kernel's FUSE protocol, with the parts that older headers lack. */
#ifndef COWFS_PROTOCOL_H
#define COWFS_PROTOCOL_H

#include <linux/fuse.h>
#include <linux/ioctl.h>
#include <stddef.h>
#include <stdint.h>

#define PROTOCOL_MINOR 38
#define OP_TMPFILE 51
#define OPCODES 64

#define INIT_HAS_FLAGS2 (1u << 30)
#define WRITE_DROPS_PRIVILEGES (1u << 2)
#define SET_DROPS_PRIVILEGES (1u << 11)
#define OPEN_CACHE_DIR (1u << 3)

#define LARGEST_TRANSFER (1 << 20)
#define SHOWN_BLOCK_SIZE 4096
#define LONG_SECONDS (365 * 24 * 3600)

/* Answers with the number of write-back requests served. Its place in the queue is a barrier. */
#define IOCTL_WRITE_BACKS _IOR(0xC0, 1, uint64_t)

struct init_in {
    uint32_t major, minor, max_readahead, flags, flags2;
};

struct init_out {
    uint32_t major, minor, max_readahead, flags;
    uint16_t max_background, congestion_threshold;
    uint32_t max_write, time_gran;
    uint16_t max_pages, map_alignment;
    uint32_t flags2, unused[7];
};

/* The form that the kernel sends unless the extended one is negotiated. */
struct setxattr_in {
    uint32_t size, flags;
};

#endif
