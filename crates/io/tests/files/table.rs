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
fn a_quoted_cell_may_have_line_breaks_and_separators_anywhere() {
    assert_reads(&rows("X,Y,Z,\"one\n\ntwo, \"\"three\"\"\""));
    assert_reads(&rows("\"oak\ntree\",X,Y,Z"));
    assert_reads(&format!("\"a\nnote\",\"Z\n(m)\",x,y\n{}", rows("\"b\n#c\",Z,X,Y")));
    assert_reads(&format!("id, note, x, y, z\n{}", rows("7, \"a, b\", X, Y, Z")));
    assert_reads(&format!("\"point id\" x y z\n{}", rows("\"tree #4\" X Y Z")));
}

#[test]
fn the_names_of_rs_rows_have_no_column_in_the_header() {
    for (header, pattern) in [
        ("\"x\" \"y\" \"z\"", "\"17\" X Y Z"),
        ("\"z\",\"x\",\"y\",\"kind\"", "\"17\",Z,X,Y,\"oak\""),
        ("\"x\" \"kind\" \"y\" \"z\"", "\"17\" X \"\" Y Z"),
        ("y\tx\tz", "oak\tY\tX\tZ"),
    ] {
        assert_reads(&format!("{header}\n{}", rows(pattern)));
    }
    assert_reads("x y z\n1 1.5 -2 3\n2 500000.01 5400000.02 6\n");
}

#[test]
fn the_numbers_that_pandas_gives_to_columns_are_no_point() {
    for separator in [",", "\t", " "] {
        let text = ("0,1,2\n".to_owned() + &"0.5,1.0,1e-05\n".repeat(3)).replace(',', separator);
        assert_eq!(points_of("a.csv", text).unwrap().into_f64(), [[0.5, 1.0, 1e-5]; 3]);
    }
    assert_reads(&format!("\t0\t1\t2\n{}", rows("5\tX\tY\tZ")));
}

#[test]
fn a_whole_x_is_read_where_it_numbers_nothing() {
    for (text, last) in [
        ("1 2 3 255\n4 5 6 255\n7 8 9 255", [7.0, 8.0, 9.0]),
        ("1 9 0.5 7.5\n2 9 0.5 7.5\n3 9 0.5 7.5", [3.0, 9.0, 0.5]),
        ("0 0.5 0.5 7.5\n0 0.5 1.5 7.5", [0.0, 0.5, 1.5]),
        ("1 0.5 0.5\n2 1.5 0.5\n3 2.5 0.5", [3.0, 2.5, 0.5]),
    ] {
        assert_eq!(points_of("a.xyz", text).unwrap().into_f64().last(), Some(&last));
    }
}

#[test]
fn a_chemists_free_line_may_hold_anything() {
    for free in [
        "Lattice=\"9 0 0 0 9 0 0 0 9\"",
        "9.0 9.0 9.0",
        "",
        "0 1",
        "7",
        "-76.4",
        "x y z in angstroms, relaxed",
        "box 9 9 9 90 90 90",
    ] {
        assert_reads(&format!("2\n{free}\n{}", rows("O X Y Z")));
    }
    for (properties, pattern) in [
        ("species:S:1:pos:R:3:forces:R:3", "O X Y Z 1 1 1"),
        ("id:I:1:species:S:1:Z:I:1:pos:R:3", "1 O 8 X Y Z"),
    ] {
        let free = format!("Lattice=\"9 0 0 0 9 0 0 0 9\" Properties={properties} pbc=\"T T T\"");
        assert_reads(&format!("2\n{free}\n{}", rows(pattern)));
        assert_fails!(points_of("a.extxyz", format!("3\n{free}\n{}", rows(pattern))), "declares 3 points");
    }
    assert_reads(&format!("2\n{}", rows("P1 X Y Z")));
}

#[test]
fn scanners_count_the_points_of_each_scan() {
    let scans = "1\n1.5 -2 3 -900 1 2 3\n0\n1\n500000.01 5400000.02 6 -900 1 2 3\n";
    assert_reads(scans);
    assert_reads(&format!("y,x,z\n2\n{}", rows("Y,X,Z")));
    let exported = format!("//X Y Z Intensity\n2\n{}", rows("X Y Z 0.5"));
    assert_eq!(points_of("a.ASC", exported).unwrap(), points_of("a.pts", scans).unwrap());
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
        ("1,2,3\n4;5;6", "line 1: \"1,2,3\" is not a row"),
        ("1,2,3\n1,2,3\n4;5;6", "line 3: the row"),
        ("Origin 1 2 3\n4 5 6 7", "line 2: this row starts with a number, and \"Origin\" on line 1 is not"),
        ("3\n1 2 3", "line 1: this line declares 3 points, and 1 follow it"),
        ("1 .5 .5 .5\n2 .5 .5 .5\n3 .5 .5 .5", "may be x or may number the points"),
        ("100,5400000.02,500000.01,12.5,TREE", "line 1: the first column of numbers may be x or may number"),
        ("205,5400000.02,500000.01,12\n17,5400001.02,500000.01,12", "may number the points"),
        ("0,1.5,2.5,3.5\n1,4.5,5.5,6.5", "may number the points"),
        ("1 10 20 30\n2 40 50 60\n3 70 80 90", "may number the points"),
        ("A,7,1.5,2.5,3.5", "may number the points"),
        ("2\nhydroxyl\n8 0 0 0.1\n1 0 0 1.1", "may number the points"),
        ("0,1,2\n.5,.5,.5", "line 1: this line may be a point or may number the columns"),
        ("0,1,2\n3,4,5\n6,7,8\n9,10,11", "may number the columns"),
        ("500000,01,5400000,02,12,5", "the commas may separate columns or may mark decimals"),
        ("x y z\n1 2 3 255", "the header has 3 names, and the first row has 4"),
        ("x y z kind\n7 1.5 2.5 3.5 oak", "the header has 4 names, and the first row has 5"),
        ("2\n1 2 3\n1\n4 5 6", "line 1: this line declares 2 points, and 1 follow it"),
        ("1\n1 2 3\n2\n4 5 6", "line 3: this line declares 2 points, and 1 follow it"),
        ("1\nt=0\nO 0 0 0\n1\nt=1\nO 0 0 1", "line 4: a second frame starts here"),
        ("Exported 2024 05 03\nP1 1.5 2 3", "line 1: this line may be a point or may be a title"),
        ("Exported 2024 11 23\nP1 1.5 2 3 oak", "line 1: this line may be a point or may be a title"),
        ("x,y,z\n5", "y is missing"),
        ("x,y,z\n1,2,3 4", "\"3 4\" is not a valid number"),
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
