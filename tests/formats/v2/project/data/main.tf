variable "workers" {
  default = 3
}
