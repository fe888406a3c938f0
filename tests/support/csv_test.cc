#include "support/csv.h"

#include "tests/helpers.h"

namespace bench_sched {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

CsvTable table_of(string_view text) { return value_or_fail(parse_csv(text, "t.csv", {"name"})); }

TEST(Csv, ReadsEveryWayOfSavingOneTable) {
  for (const char* text : {
           "name,max size\na,1\nb c,2\n",
           "name;max_size\na;1\nb c;2",
           "Name\tMax-Size\na\t1\nb c\t2\n",
           "\"name\" , \"MAX SIZE\"\n \"a\" , 1 \n\"b c\",\"2\"\n",
           "Sizes, as of May\n\nname,max size,,\na,1,,\n,,,\n\nb c,2,,\n",
           "sep=;\nname;max size\n# a comment\na;1\nname;max size\nb c;2\n",
       }) {
    SCOPED_TRACE(text);
    const CsvTable table = table_of(text);
    EXPECT_THAT(table.header, ElementsAre("name", "max_size"));
    ASSERT_EQ(table.rows.size(), 2);
    EXPECT_THAT(table.rows[0].cells, ElementsAre("a", "1"));
    EXPECT_THAT(table.rows[1].cells, ElementsAre("b c", "2"));
  }
}

TEST(Csv, QuotedCellSpansLinesAndRowsKeepTheirNumbers) {
  const CsvTable table = table_of("name,x\n\"a,\"\"b\"\"\nc\",1\nd\n");
  ASSERT_EQ(table.rows.size(), 2);
  EXPECT_EQ(table.rows[0].cells[0], "a,\"b\"\nc");
  EXPECT_EQ(table.rows[1].line, 4);
  EXPECT_EQ(table.rows[1][1], "");
}

TEST(Csv, OneColumnKeepsItsCommas) {
  EXPECT_THAT(table_of("name\na, b; c\n").rows[0].cells, ElementsAre("a, b; c"));
}

TEST(Csv, MalformedRowCostsNoOther) {
  const CsvTable table = table_of("name,x\n\"a,1\nb,2,3\nc,4\n");
  ASSERT_EQ(table.rows.size(), 3);
  EXPECT_THAT(message(table.rows[0].status), HasSubstr("never closed"));
  EXPECT_THAT(message(table.rows[1].status), HasSubstr("3 cells under a header of 2"));
  EXPECT_OK(table.rows[2].status);
}

TEST(Csv, RefusesMissingAndDoubledColumns) {
  EXPECT_EQ(message(parse_csv("a,b\n1,2\n", "t.csv", {"name"})),
            "t.csv: no header line names the column 'name'");
  EXPECT_FALSE(has_csv_header("a,b\n1,2\n", {"name"}));
  EXPECT_TRUE(has_csv_header("title\nx;Name\n", {"name"}));
  EXPECT_THAT(message(table_of("name,op,opcode\n").column({"op", "opcode"})),
              HasSubstr("t.csv:1: the columns 'op' and 'opcode' mean the same"));
}

TEST(Csv, NumbersAreNeverGuessed) {
  EXPECT_EQ(*table_of("name;x\n").real("x", "1,234"), 1.234);
  EXPECT_EQ(*table_of("name,x\n").real("x", "1,5"), 1.5);
  EXPECT_THAT(message(table_of("name,x\n").real("x", "1,234")), HasSubstr("thousands or decimals"));
  EXPECT_EQ(*table_of("name,x\n").real("x", "1,234.5"), 1234.5);
  EXPECT_EQ(*table_of("name;x\n").real("x", "1.234,5"), 1234.5);
  EXPECT_EQ(*CsvTable::integer("x", "2\u00a0048,00", 0, 9999), 2048);
  EXPECT_EQ(*CsvTable::integer("x", "64.0", 0, 99), 64);
  EXPECT_EQ(*CsvTable::integer("x", "16,384", 0, 99999), 16384);
  EXPECT_THAT(message(CsvTable::integer("x", "1.000", 0, 9999)), HasSubstr("whole number"));
}

TEST(Csv, WrittenCellsStayTextAndReadBack) {
  EXPECT_EQ(csv_cell("=1+1"), "'=1+1");
  EXPECT_EQ(csv_cell("plain"), "plain");
  for (const char* text :
       {"=SUM(A1)", "'=x", "-1", "@a", "# b", " c ", "d,\"e\"\nf", "'g", "h;i"}) {
    EXPECT_EQ(table_of(absl::StrCat("name,x\n", csv_cell(text), ",1\n")).rows.at(0).cells[0], text);
  }
}

}  // namespace
}  // namespace bench_sched
