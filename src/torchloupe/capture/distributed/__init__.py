"""What capture does differently in a process that is one rank of a job."""
