"""Human ratings: collecting them, analysing them, and how well metrics agree with them."""
