"""Ways to run a command on a board. Pushing is a command too, so no board needs SFTP or scp."""
