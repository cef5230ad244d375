use broadleaf_io::Positions;
use broadleaf_testkit::assert_fails;

use crate::{mesh_of, points_of};

pub const SURVEY: &str = "Site 4, 2024\nid,Z (m),\"x\",y,note\n1,3,1.5,-2,\"a, \"\"b\"\"\nc\"\n# skipped\n2,6,500000.01,5400000.02,\n";

/// The rows of the two points, in which X, Y and Z stand for their coordinates.
fn rows(pattern: &str) -> String {
    [["1.5", "-2", "3"], ["500000.01", "5400000.02", "6"]]
        .map(|[x, y, z]| pattern.replace('X', x).replace('Y', y).replace('Z', z) + "\n")
        .concat()
}

fn assert_reads(text: &str) {
    let expected = Positions::F64(vec![[1.5, -2.0, 3.0], [500_000.01, 5_400_000.02, 6.0]]);
    assert_eq!(points_of("a.csv", text).map_err(|error| error.to_string()), Ok(expected), "{text}");
}

#[test]
fn rows_without_a_header_give_their_first_three_numbers() {
    let patterns = [
        "X Y Z",
        "  X   Y\tZ ",
        "X\t\tY\t\tZ",
        "X,Y,Z",
        "X, Y, Z,",
        "X;Y;Z;7",
        "X|Y|Z",
        "\"X\",\" Y\",\"Z\"",
        "X Y Z 255 0 0",
        "X Y Z # 4 5",
        "X,Y,Z # note",
        "C X Y Z",
        "tree top,X,Y,Z",
        "X,Y,Z,a b c\n,,,\n\n// 7,8,9",
    ];
    for pattern in patterns {
        assert_reads(&rows(pattern));
    }
    for pattern in ["X Y Z", "X;Y;Z", "X\tY\tZ", "\"X\",\"Y\",\"Z\""] {
        assert_reads(&rows(pattern).replace('.', ","));
    }
    assert_reads("1.5\t-2\t3\n500000.01 5400000.02\t6\n");
    assert_reads("15D-1 \u{2212}2 +3. first mark\n500000.01 5400000.02 6\n\x1a");
}

#[test]
fn what_stands_above_the_rows_is_passed_over() {
    for above in [
        "My point cloud",
        "Scan 12 of the hall\nPoints: 2",
        "2\nwater",
        "# 7 8 9",
        "% x, y and z in metres",
        "```",
        "a b c",
    ] {
        assert_reads(&format!("{above}\n{}", rows("X Y Z")));
    }
    for above in ["sep=,", "Report,,\n,,", "Exported 2024 05 03\nOrigin,1,2,3", "# z y x"] {
        assert_reads(&format!("{above}\nx,y,z\n{}", rows("X,Y,Z")));
    }
    for prose in
        ["# x, y and z in metres", "# turned about x then y then z", "# origin x 1 y 2 z 3", "# x y z"]
    {
        for extras in ["", " 0", " 0 0 0", " 0 0 0 0"] {
            assert_reads(&format!("{prose}\n{}", rows(&format!("X Y Z{extras}"))));
        }
    }
    assert_reads(SURVEY);
}

#[test]
fn columns_are_found_by_name() {
    for (header, pattern) in [
        ("Z,y , X", "Z,Y,X"),
        ("id;note;z;x;y", "7;a, b;Z;X;Y"),
        ("nx ny nz x y z", "0 0 1 X Y Z"),
        ("# z y x", "Z,Y,X"),
        ("# The columns are id, z, y and x in metres", "7 Z Y X"),
        ("# columns: t x y z", "0 X Y Z"),
        ("//Y,X,Z,R", "Y,X,Z,9"),
        ("Z [m] X [m] Y [m]", "Z X Y"),
        ("z(m)\tx(m)\ty(m)\tpoint id", "Z\tX\tY\t"),
        ("z,x,y\nm,m,m", "Z,X,Y"),
        ("| z | x | y |\n|---|---|---|", "| Z | X | Y |"),
        ("vel_x,vel_y,vel_z,pos_x,pos_y,pos_z", "0,0,0,X,Y,Z"),
        ("\"Normals:0\",\"Points:0\",\"Points:1\",\"Points:2\"", "1,X,Y,Z"),
        ("Point,Northing,Easting,Elevation,Code", "4,Y,X,Z,tree"),
        ("lat,lon,alt", "Y,X,Z"),
        ("n,height,y,x,z", "1,9,Y,X,Z"),
        (",0,1,2", "5,X,Y,Z"),
        (",x,y,z", "5,X,Y,Z"),
    ] {
        assert_reads(&format!("{header}\n{}", rows(pattern)));
    }
    assert_reads("z,x,y\n3,1.5,-2\n\u{feff}z,x,y\n6,500000.01,5400000.02\n");
}

#[test]
fn no_rows_and_numbers_that_are_not_finite_are_ordinary() {
    for text in ["x,y,z\n", "# nothing\n", "\n"] {
        assert!(points_of("a.xyz", text).unwrap().is_empty());
    }
    let [x, y, _] = points_of("a.txt", "NaN -inf 1").unwrap().into_f64()[0];
    assert!(x.is_nan() && y == f64::NEG_INFINITY);
    assert_fails!(mesh_of("a.xyz", "1 2 3"), "no faces");
}

#[test]
fn rows_beyond_those_that_set_the_layout_are_read_and_checked_alike() {
    let text = "z,x,y\n".to_owned() + &"3,1,2,\"a\n\n#b\"\n\n# c\n".repeat(300);
    assert_eq!(points_of("a.csv", &text).unwrap().into_f64(), [[1.0, 2.0, 3.0]; 300]);
    assert_fails!(points_of("a.csv", text + "#N/A,1,2"), "line 1502: \"#N/A\" is not a valid number, for z");
}

#[test]
fn a_title_may_start_as_a_signature_does() {
    for title in ["plywood", "ply scan of hall", "LASF Survey"] {
        assert_eq!(
            points_of("a.csv", format!("{title}\nx,y,z\n1,2,3")).unwrap().into_f64(),
            [[1.0, 2.0, 3.0]]
        );
    }
}

#[test]
fn only_a_label_can_make_a_comment_doubtful() {
    for text in [
        "x,y,z,i\n#4,5,6,7\n1,2,3,4",
        "#origin 0 0 0\n1 2 3",
        "id,x,y,z\n# 1,4,5,6\n2,1,2,3",
        "x1,y1,z1\n1,2,3",
        "id,x,y,z\n\"#1\",1,2,3",
    ] {
        assert_eq!(points_of("a.csv", text).unwrap().into_f64(), [[1.0, 2.0, 3.0]]);
    }
    let text = "id,x,y,z\n".to_owned() + &"a,1,2,3\n".repeat(300) + "#b,1,2,3";
    assert_fails!(points_of("a.csv", text), "line 302: \"#b,1,2,3\" may be a row or a comment");
}

#[test]
fn what_is_in_doubt_is_refused_with_its_cause() {
    for (text, message) in [
        ("x,y,z\n1,,3", "line 2: y is missing from column 2"),
        ("x,y,z\nn/a,n/a,n/a\n1,2,3", "line 2: \"n/a\" is not a valid number"),
        ("x,y,z\n1,2,3\nTotal,2,3", "line 3: \"Total\" is not"),
        ("id,x,y,z\n1,1,2,3\nTotal,1,2,3", "line 3: a row named \"Total\" may sum up the others"),
        ("P1 1 2 3\nP2 1 2 3\nMEAN: 1 2 3", "line 3: a row named \"MEAN:\""),
        ("x,y,z\n1,5,2,5,3,5", "line 1: the header has 3 names, and the first row has 6"),
        ("x,y,z\n1,2,3\n1,234.5,2,3", "line 3: the row \"1,234.5,2,3\" has 4 values, and the first has 3"),
        ("Point ID x y z\n7 1 2 3", "the header has 5 names, and the first row has 4"),
        ("x,y,z,X\n1,2,3,4", "columns 1 and 4 could both be x"),
        ("id,x,y\n1,2,3", "line 1: \"id,x,y\" names no column z"),
        ("t,a,b,c\n1,2,3,4", "names no column x"),
        ("z_utm,y_utm,x_utm\n1,2,3", "line 1: \"z_utm,y_utm,x_utm\" names no column x"),
        ("CoordY CoordX CoordZ\n1 2 3", "names no column x"),
        ("color,x,y,z\n#ff0000,1,2,3\n#00ff00,4,5,6", "line 2: \"#ff0000,1,2,3\" may be a row or a comment"),
        ("id,x,y,z\n#1,1,2,3\n2,4,5,6", "line 2: \"#1,1,2,3\" may be a row or a comment"),
        ("#a 1 2 3\n#b 4 5 6", "line 1: \"#a 1 2 3\" may be a row or a comment"),
        ("1 2 3 4\n1 2 4", "line 2: the row \"1 2 4\" has 3 values"),
        ("1\t2\t3\t4\n1\t\t3\t4", "line 2: y is missing"),
        ("1 2\n3 4", "line 1: \"1 2\" is not three numbers"),
        ("1 2\n3 4 5", "line 1: \"1 2\" is not a row"),
        ("1,x1,3\n3,4,5", "line 1: \"1,x1,3\" is not a row"),
        ("1,2,a\n3,4,5", "line 1: \"1,2,a\" is not a row"),
        ("1.5\n3 4 5", "line 1: \"1.5\" is not a row"),
        ("1,2,,4\n3,4,5,6", "line 1: \"1,2,,4\" is not a row"),
        ("1,2,3\n4;5;6", "line 2: the row"),
        ("Origin 1 2 3\n4 5 6 7", "line 2: this row starts with a number, and \"Origin\" on line 1 is not"),
        ("3\n1 2 3", "line 1: this line declares 3 points, and the file has 1"),
        ("1 .5 .5 .5\n2 .5 .5 .5\n3 .5 .5 .5", "the first column may be x or may number the points"),
        ("0,1,2\n.5,.5,.5\n.5,.5,.5\n.5,.5,.5", "may number the columns"),
        ("1.234;2;3\n1,5;2;3", "line 2: \"1,5\" and \"1.234\" on line 1 have different decimal marks"),
        ("1,234 567 89", "the comma in \"1,234\" may mark decimals or thousands"),
        ("x;y;z\n1.234,5;2;3", "\"1.234,5\" is not a valid number"),
        ("1,2,3,\"a\n4,5,6\n", "line 1: a quote opens"),
        ("1,2,3,\"a\n4,5,6,b\"\n", "line 1: a quote opens"),
        ("1\0 \x002\0 \x003\0", "byte 1: this is not text"),
        ("Not Found", "is not three numbers, nor a header"),
    ] {
        assert_fails!(points_of("a.csv", text), message);
    }
}
