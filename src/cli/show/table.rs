//! Rows of text as aligned columns.

pub type Row = Vec<String>;

/// A column with nothing under its heading is left out.
pub fn with_heading(heading: &[&str], rows: Vec<Row>) -> String {
    let columns = used_columns(&rows);
    let heading = heading.iter().map(ToString::to_string).collect();

    aligned(&[vec![heading], rows].concat(), &columns)
}

pub fn plain(rows: Vec<Row>) -> String {
    aligned(&rows, &used_columns(&rows))
}

fn used_columns(rows: &[Row]) -> Vec<usize> {
    let count = rows.first().map_or(0, Vec::len);
    let is_used = |column: &usize| rows.iter().any(|row| !row[*column].is_empty());

    (0..count).filter(is_used).collect()
}

fn aligned(rows: &[Row], columns: &[usize]) -> String {
    let width_of = |&column: &usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<usize> = columns.iter().filter_map(width_of).collect();

    let mut text = String::new();
    for row in rows {
        let mut line = String::new();
        for (&column, &width) in columns.iter().zip(&widths) {
            line += &format!("{:width$}  ", row[column]);
        }
        text += &format!("{}\n", line.trim_end());
    }

    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_aligned_and_an_empty_one_is_left_out() {
        let rows = [["é.whl", "", "1 kB"], ["longer.whl", "", ""]];
        let rows = rows.map(|row| row.map(String::from).to_vec()).to_vec();

        let table = with_heading(&["file", "GPUs", "size"], rows);

        assert_eq!(table, "file        size\né.whl       1 kB\nlonger.whl\n");
    }
}
