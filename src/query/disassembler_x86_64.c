#include <Zydis/Zydis.h>

#include "query/disassembler.h"

struct x86_64_disassembler {
    struct disassembler base;
    ZydisDecoder decoder;
    ZydisFormatter formatter;
};

static void decode(struct disassembler *base, struct bytes code, u64 address, struct disassembly *result)
{
    struct x86_64_disassembler *self = (struct x86_64_disassembler *)base;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    *result = (struct disassembly){.size = 1};
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&self->decoder, code.data, code.size, &decoded, operands))) {
        (void)snprintf(result->text, sizeof result->text, ".byte 0x%02x", *code.data);
        return;
    }
    result->size = decoded.length;

    ZydisFormatterFormatInstruction(&self->formatter, &decoded, operands, decoded.operand_count_visible, result->text,
                                    sizeof result->text, address, NULL);
    if (decoded.mnemonic == ZYDIS_MNEMONIC_CALL && operands->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        ZydisCalcAbsoluteAddress(&decoded, operands, address, &result->callee);
    bool leaves = decoded.mnemonic == ZYDIS_MNEMONIC_CALL || decoded.mnemonic == ZYDIS_MNEMONIC_JMP;
    if (leaves && operands->type == ZYDIS_OPERAND_TYPE_MEMORY && operands->mem.base == ZYDIS_REGISTER_RIP)
        ZydisCalcAbsoluteAddress(&decoded, operands, address, &result->slot);
}

static void close_disassembler(struct disassembler *self)
{
    free(self);
}

struct disassembler *disassembler_open_x86_64(enum assembly_syntax syntax)
{
    struct x86_64_disassembler *self = NEW(struct x86_64_disassembler);
    self->base = (struct disassembler){.decode = decode, .close = close_disassembler};
    ZydisDecoderInit(&self->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisFormatterInit(&self->formatter,
                       syntax == SYNTAX_ATT ? ZYDIS_FORMATTER_STYLE_ATT : ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(&self->formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(&self->formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED);
    ZydisFormatterSetProperty(&self->formatter, ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED);
    ZydisFormatterSetProperty(&self->formatter, ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED);
    return &self->base;
}
