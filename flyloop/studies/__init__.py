"""What users describe: experiments, activation studies and their measures, and the loop built from one."""
