//! Measures of a rectangle. One of them has a bug, which its test shows.

/// The area of a rectangle.
pub fn area(width: f64, height: f64) -> f64 {
    width + height
}

/// The distance around a rectangle.
pub fn perimeter(width: f64, height: f64) -> f64 {
    2.0 * (width + height)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn area_of_a_rectangle() {
        assert_eq!(area(3.0, 4.0), 12.0);
    }

    #[test]
    fn perimeter_of_a_rectangle() {
        assert_eq!(perimeter(3.0, 4.0), 14.0);
    }
}
