// The hooks that Unicorn calls too often for Python. cycles.py prices each block once; this file
// adds the prices up, follows the stack pointer, and stops the core when Python has work to do.
// On request it also estimates the waits for flash. meter.py mirrors the structures.

#include <unicorn/unicorn.h>

enum effect {
    USES_FPU = 1,
    SENDS_EVENT = 2,
    UNMASKS = 4,
    SETS_SP = 8,
    ENDS_INSIDE_IT = 16,
};

enum halt { RUNNING, PAUSED, FPU_IS_OFF, MISALIGNED };

enum { TAKEN_BRANCH_CYCLES = 2, XPSR_IT = 0x0600FC00, TRACE_CAPACITY = 1 << 26 };

// Nordic publishes the cache's size and the most wait states of a miss and of an uncached read. The
// length of a line, and that each address has one place in the cache, are our assumptions.
enum { CACHE_BYTES = 2048, LINE_BYTES = 16, MISS_WAITS = 3, READ_WAITS = 2 };
enum { LINES = CACHE_BYTES / LINE_BYTES };

// One step of a trace: a block that starts (kind 0), or a read or write (Unicorn's access type).
struct event {
    uint32_t kind;
    uint32_t address;
};

struct block {
    uint64_t spent;
    uint64_t waited;
    uint32_t size; // zero until the block is priced
    uint32_t cycles;
    uint32_t depth;
    uint16_t effect;
    uint16_t first_address;
    uint16_t last_loads;
    uint8_t aligned_base; // of the instruction at this address: its base register's ID, or zero
    bool bills_caller;    // its cycles go to the last block that ran and has no such mark
};

struct meter {
    uint64_t cycles;
    uint64_t deadline;
    uint32_t code_end;
    uint32_t block_start;
    uint32_t block_end;
    uint32_t lowest_sp;
    uint32_t halt;
    bool fpu_enabled;
    bool event;
    bool pause_on_unmask;
    bool just_resumed;
    struct block *blocks; // one for each halfword of flash
    void (*price)(uint32_t address, uint32_t size);
    uc_err (*emu_stop)(uc_engine *uc);
    uc_err (*reg_read)(uc_engine *uc, int id, void *value);
    uc_err (*reg_write)(uc_engine *uc, int id, const void *value);
    uint32_t payer;      // the address of the block that the last cycles were put down to
    struct event *trace; // NULL unless tracing
    uint32_t traced;     // counts on past TRACE_CAPACITY, so that an overflow shows
    bool estimates_waits;
    uint32_t cached[LINES]; // one more than the number of the line of flash in each place
};

static void fetch(struct meter *meter, struct block *block, uint32_t address) {
    uint32_t last = (address + block->size - 1) / LINE_BYTES;
    for (uint32_t line = address / LINE_BYTES; line <= last; line++) {
        if (meter->cached[line % LINES] != line + 1) {
            meter->cached[line % LINES] = line + 1;
            block->waited += MISS_WAITS;
        }
    }
}

static void record(struct meter *meter, uint32_t kind, uint32_t address) {
    if (meter->traced < TRACE_CAPACITY) {
        meter->trace[meter->traced] = (struct event){kind, address};
    }
    meter->traced++;
}

// Before it calls a memory hook from inside an IT block, Unicorn writes the IT bits to the xPSR,
// and it never clears them. The next block would run under a stale condition.
void clear_it_bits(uc_engine *uc, struct meter *meter) {
    uint32_t xpsr;
    meter->reg_read(uc, UC_ARM_REG_XPSR, &xpsr);
    if (xpsr & XPSR_IT) {
        xpsr &= ~XPSR_IT;
        meter->reg_write(uc, UC_ARM_REG_XPSR, &xpsr);
    }
}

static void halt(uc_engine *uc, struct meter *meter, enum halt reason) {
    meter->halt = reason;
    meter->emu_stop(uc);
}

// Runs before each block. A block that is refused here has not started, and is not charged.
void on_block(uc_engine *uc, uint64_t address, uint32_t size, struct meter *meter) {
    struct block *previous = &meter->blocks[meter->block_start / 2];
    struct block *block = &meter->blocks[address / 2];

    bool due = meter->cycles >= meter->deadline ||
               (meter->pause_on_unmask && !meter->just_resumed && (previous->effect & UNMASKS));
    meter->just_resumed = false;
    if (due && !(previous->effect & ENDS_INSIDE_IT)) {
        halt(uc, meter, PAUSED);
        return;
    }
    if (block->size != size) {
        meter->price(address, size);
    }
    if ((block->effect & USES_FPU) && !meter->fpu_enabled) {
        halt(uc, meter, FPU_IS_OFF);
        return;
    }

    uint32_t cycles = block->cycles;
    if (address != meter->block_end) {
        meter->blocks[meter->payer / 2].spent += TAKEN_BRANCH_CYCLES;
        meter->cycles += TAKEN_BRANCH_CYCLES;
    } else if (previous->last_loads && block->first_address &&
               !(previous->last_loads & block->first_address)) {
        cycles -= 1;
    }
    if (!block->bills_caller) {
        meter->payer = address;
    }
    meter->blocks[meter->payer / 2].spent += cycles;
    meter->cycles += cycles;
    meter->block_start = address;
    meter->block_end = address + size;
    meter->event |= (block->effect & SENDS_EVENT) != 0;
    if (meter->trace) {
        record(meter, 0, address);
    }
    if (meter->estimates_waits) {
        fetch(meter, block, address);
    }

    if (block->depth || (previous->effect & SETS_SP)) {
        uint32_t sp;
        meter->reg_read(uc, UC_ARM_REG_SP, &sp);
        if (sp - block->depth < meter->lowest_sp) {
            meter->lowest_sp = sp - block->depth;
        }
    }
}

// Runs before each instruction, when asked for: Unicorn lets a misaligned LDM or LDRD pass.
void on_instruction(uc_engine *uc, uint64_t address, uint32_t size, struct meter *meter) {
    (void)size;
    uint8_t base = meter->blocks[address / 2].aligned_base;
    if (base) {
        uint32_t value;
        meter->reg_read(uc, base, &value);
        if (value % 4) {
            halt(uc, meter, MISALIGNED);
        }
    }
}

// Runs before each read and write, when tracing.
void on_access(uc_engine *uc, uc_mem_type access, uint64_t address, int size, int64_t value,
               struct meter *meter) {
    (void)size;
    (void)value;
    clear_it_bits(uc, meter);
    record(meter, access, address);
}

// Runs before each read of data from flash, when estimating waits. The cache holds only code.
void on_flash_read(uc_engine *uc, uc_mem_type access, uint64_t address, int size, int64_t value,
                   struct meter *meter) {
    (void)access;
    (void)address;
    (void)value;
    clear_it_bits(uc, meter);
    meter->blocks[meter->block_start / 2].waited += READ_WAITS * ((size + 3) / 4);
}

// Only flash is executable. Besides being strict, that makes stores several times faster, since
// Unicorn checks each store to an executable page for self-modifying code.
bool on_tlb_fill(uc_engine *uc, uint64_t address, uc_mem_type access, uc_tlb_entry *entry,
                 struct meter *meter) {
    if (access != UC_MEM_FETCH) {
        clear_it_bits(uc, meter);
    }
    entry->paddr = address;
    entry->perms = address < meter->code_end ? UC_PROT_ALL : UC_PROT_READ | UC_PROT_WRITE;
    return true;
}
