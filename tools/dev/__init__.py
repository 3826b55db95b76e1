"""What only a checkout needs: building, testing, measuring and releasing. No wheel has it."""
