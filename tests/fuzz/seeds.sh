#!/bin/sh
# Writes a few seeds for each fuzz target into DIR/fuzz_NAME/, mostly from tests/fixtures.
#
#     tests/fuzz/seeds.sh DIR
set -eu

out=${1:?usage: $0 DIR}
fixtures=$(dirname "$0")/../fixtures

# seed TARGET NAME [BYTE...]: those bytes, which choose the target's settings, then standard input.
seed() {
    mkdir -p "$out/fuzz_$1"
    file=$out/fuzz_$1/$2
    shift 2
    for byte in "$@"; do
        printf '%b' "\\0$(printf %o "$byte")"
    done >"$file"
    cat >>"$file"
}

sample() {
    head -c 3000 "$fixtures/awkward.sql"
}

for version in pg96 pg13 pg18; do
    seed archive "$version-custom" <"$fixtures/$version/custom.dump"
    gzip -dc "$fixtures/$version/plain.sql.gz" | seed script "$version" 1 14
done
gzip -dc "$fixtures/pg13/archive.tar.gz" | seed archive pg13-tar
for kind in 0 1 2 3 7 8 25 40; do
    printf '1\tone\n2\ttwo\n\\.\n' | seed archive "edits-$kind" "$kind" 5 3
done

seed script awkward 1 0 <"$fixtures/awkward.sql"
printf 'COPY t FROM stdin;\n1\n2\n\\.\n\\connect a\nSELECT 1' | seed script copy 0 16

for format in 0 1 2 3; do
    sample | seed stream "plain-$format" "$format" 3 100
    for program in gzip lz4 zstd; do
        sample | "$program" -c | seed stream "$program-$format" "$format" 7 255
    done
done

# The first byte chooses the columns' types.
for file in "$fixtures"/parquet/*.parquet; do
    stem=$(basename "$file" .parquet)
    for types in 0 3 12 14 17 29 41; do
        seed parquet "$stem-$types" "$types" <"$file"
    done
done

printf '%s\n' '{"s": "a\n\u00e9\ud83d\ude00", "j": {"k": [1.5e-3, true, null]}, "x": -0}' '' \
    '{"a":[[1,"\""],[null,{"k":"\\"}]],"b":["",[],2]}' '{"s":"cut' | seed json lines

# The first two bytes are the seed of a random dialect.
for dialect in $(seq 0 31); do
    printf 'a,b;c\n1,"two, ""2""",\n"3\n4",,""\r\n\\.\n"open' | seed csv "$dialect" 0 "$dialect"
    printf 'a\tb,c\n1\t\\N\t\\x41\\101\\\\\n2\\\n3\t\\t\n\\.\n' | seed text "$dialect" 0 "$dialect"
done

grep -E '^(CREATE|ALTER|GRANT|REVOKE|COMMENT|SET|SELECT|INSERT) .*;$' "$fixtures/awkward.sql" |
    grep -n '' | while IFS=: read -r number statement; do
    printf %s "$statement" | seed statement "$number" $((number % 12))
done

number=0
for value in t -32768 9223372036854775807 1.5e-310 NaN 12345.678900 '\x00ff' 2024-02-29 \
    '2024-02-29 23:59:59.999999+05:30' 24:00:00 '1 year 2 mons -3 days 04:05:06' 10101 \
    a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11 192.168.0.1/24 ::ffff:1.2.3.4 08:00:2b:01:02:03 \
    '{"a": [1]}' '{{1,NULL},{"3",4}}' '[1,10)' '(1,"a b")' '{[1,2), empty,("a b",]}' \
    '(1.5,-2)' '[0.012345678, -6e-8,65504]' "'a':1A,2 'b''c'" '"b"=>"\"", a=>NULL' \
    '<?xml version="1.0" encoding="UTF-8"?><a/>' \
    0101000020E6100000000000000000F03F0000000000000040 \
    "00000000060000000101030000000100000004000000$(printf %0128d 0)"; do
    number=$((number + 1))
    printf %s "$value" | seed types "$number"
done
