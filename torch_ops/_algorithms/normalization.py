"""The steps of the operator `text_normalize`. torch_ops/text.h says what each does."""

REPAIR = 1 << 0
CLEAN = 1 << 1
PAD_CHINESE = 1 << 2
NFD = 1 << 3
NFKD = 1 << 4
COMPOSE = 1 << 5
AS_OF_UNICODE_9 = 1 << 6
STRIP_ACCENTS = 1 << 7
STRIP_BERT_ACCENTS = 1 << 8
STRIP_MARKS = 1 << 9
LOWER = 1 << 10
COLLAPSE_SPACES = 1 << 11
MAP_KEEPS_ASCII = 1 << 12

FORMS = {"NFC": NFD | COMPOSE, "NFD": NFD, "NFKC": NFKD | COMPOSE, "NFKD": NFKD}
